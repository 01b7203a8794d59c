mode: set
example.com/billing/fee.go:3.26,4.16 1 1
example.com/billing/fee.go:4.16,6.3 1 0
example.com/billing/fee.go:7.2,7.20 1 1
