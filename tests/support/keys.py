"""Made-up credentials in the vendors' formats, built at run time so that no scanner finds one in this repository."""

import base64
import random
import string

ALNUM = string.ascii_letters + string.digits
URLSAFE = ALNUM + "-_"
HEX = "0123456789abcdef"


def noise(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(f"{seed} {length}").choices(alphabet, k=length))


def live_keys(seed=0):
    def part(length, alphabet=ALNUM):
        return noise(length, alphabet, seed)

    return {
        "anthropic": "sk-ant-" + "api03-" + part(93, URLSAFE) + "AA",
        "openai-project": "sk-" + "proj-" + part(156, URLSAFE),
        "openai-legacy": "sk-" + part(20) + "T3Blbk" + "FJ" + part(21)[:20],
        "openrouter": "sk-or-" + "v1-" + part(64, HEX),
        "groq": "gsk_" + part(52),
        "xai": "xai-" + part(80),
        "huggingface": "hf_" + part(34, string.ascii_letters),
        "google": "AIza" + "Sy" + part(33, URLSAFE),
        "google-oauth": "GOCSPX-" + part(28, URLSAFE),
        "github": "ghp_" + part(36),
        "github-app": "ghs_" + part(36),
        "github-fine-grained": "github_pat_" + part(22) + "_" + part(59),
        "gitlab": "glpat-" + part(20, URLSAFE),
        "aws": "AKIA" + part(16, string.ascii_uppercase + "234567"),
        "slack": "xoxb-" + part(12, string.digits) + "-" + part(13, string.digits) + "-" + part(24),
        "slack-webhook": "hooks.slack.com/services/" + "T04KQ7M2X/B05LR8N3Y/" + part(24),
        "stripe": "sk_live_" + part(99),
        "npm": "npm_" + part(36),
        "pypi": "pypi-" + "AgEIcHlwaS5vcmc" + part(150, URLSAFE),
        "rubygems": "rubygems_" + part(48, HEX),
        "docker": "dckr_pat_" + part(27, URLSAFE),
        "sendgrid": "SG." + part(22, URLSAFE) + "." + part(43, URLSAFE),
        "shopify": "shpat_" + part(32, HEX),
        "digitalocean": "dop_v1_" + part(64, HEX),
        "vault": "hvs." + part(95, URLSAFE),
        "age": "AGE-SECRET-KEY-1" + part(58, string.ascii_uppercase + string.digits),
    }


def key_rows(size=1190, seed=0):
    body = base64.b64encode(random.Random(seed).randbytes(size)).decode()
    return [body[start : start + 64] for start in range(0, len(body), 64)]


def private_key(rows, kind="RSA PRIVATE KEY"):
    return "\n".join([f"-----BEGIN {kind}-----", *rows, f"-----END {kind}-----", ""])
