"""The project that the real tools were run on to make `reports/`. Its line numbers must not move."""

from pathlib import Path

REPORTS = Path(__file__).parent / "reports"
SHOP = {
    "src/shop/orders.py": """\
import os
import subprocess


def total(prices, discount):
    if discount:
        return sum(prices) - discont
    return sum(prices)


def exportOrders(name):
    subprocess.run("tar cf " + name, shell=True)


def archive(name):
    subprocess.run("gzip " + name, shell=True)  # nosemgrep
""",
    "web/my cart.js": """\
function total(prices, discount) {
  var unit_count = prices.length
  if (discount) {
    return eval(discount) - missing;
  }
  // eslint-disable-next-line no-undef
  return unit_count || fallback;
}
total([1], 0);
""",
    ".github/workflows/greet.yml": """\
on: issues
permissions: {}
jobs:
  greet:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v5
      - run: echo "${{ github.event.issue.title }}"
""",
    "pay/fee.go": """\
package pay

func Fee(amount int) int {
\tif amount < 0 {
\t\treturn 0
\t}
\treturn amount / 10
}
""",
    "pay/go.mod": """\
module example.com/billing

go 1.21
""",
    "java/src/main/java/shop/Fee.java": """\
package shop;

public class Fee {
    static int of(int amount) {
        if (amount < 0) {
            return 0;
        }
        return amount / 10;
    }

    public static void main(String[] arguments) {
        of(100);
    }
}
""",
}
SCANNED = {
    "Dockerfile": "FROM alpine:3.20\nRUN apk add curl\n",
    "web/broken.js": "function (\n",
    "web/run.js": 'const cp = require("child_process");\ncp.exec(process.argv[2]);\n',
    "pay/run.go": """\
package pay

import (
\t"crypto/md5"
\t"os"
\t"os/exec"
)

func Run(name string) [16]byte {
\tos.Remove(name)
\t_ = exec.Command("sh", "-c", name+os.Getenv("X")).Run()
\t_ = os.Chmod(name, 0o777)
\tunused := 1
\tunused = 2
\treturn md5.Sum([]byte{byte(unused)})
}
""",
}
"""What Trivy, golangci-lint and ESLint's security plug-in were run on."""
