"""Calling models.

Who can be called: `spec` parses the settings, `endpoints` finds each address and sign-in, and `pool` orders them.
A question then goes down through `session` (budget, corrections, look-ups), `lineup` (who takes over), `client`
(retries, as `health` allows), a module of `providers` (the vendor's format) and `transport` (HTTP).
`failures` says what an error means, and `dialect` what to leave out once a server has refused it.
"""
