"""Model-written remarks on one line of code, as a panel words them: a title, then a sentence or two.

Each entry is one line of code. It lists that line's problems, and each problem lists several wordings.
"""

LINES = {
    "sql": [
        [
            "SQL injection in find_user\nThe name argument is concatenated into the query, so an attacker can run "
            "arbitrary SQL.",
            "Unsanitised input reaches the database\n`name` is interpolated into the SQL string with an f-string. "
            "Use a parameterized query.",
            "Possible SQL injection vector through string-based query construction",
        ],
        [
            "Cursor is never closed\nfind_user opens a cursor for the query and returns without closing it, leaking "
            "a connection on each call.",
            "Resource leak in find_user\nThe database cursor stays open after the return. Wrap it in a with block.",
        ],
    ],
    "null": [
        [
            "Possible None dereference\nget_user returns None for an unknown id, so user.email raises AttributeError.",
            "Missing null check on user\nIf the lookup finds nothing, accessing `email` crashes the request.",
            "Crash when the account does not exist\n`user` may be None here and is used without a guard.",
        ],
        [
            "Email address written to the log\nuser.email is personal data and ends up in plain text in the logs.",
            "PII leak through logging\nLogging `user.email` exposes sensitive information to anyone with log access.",
        ],
    ],
    "bounds": [
        [
            "Off-by-one in loop bound\nThe loop runs while i <= items.length, so the last iteration reads past the "
            "end of the array.",
            "Index out of range\nUsing <= lets i reach items.length, and items[i] is undefined. Use < instead.",
        ],
        [
            "Loop variable is an implicit global\n`i` is not declared with let, so nested calls that walk items "
            "overwrite it.",
        ],
    ],
    "await": [
        [
            "Missing await on saveOrder\nThe promise is dropped, so the handler responds before the write finishes "
            "and failures go unnoticed.",
            "Fire-and-forget database write\nsaveOrder is async but is not awaited; a rejection becomes unhandled.",
        ],
        [
            "Arguments to saveOrder are swapped\nThe signature is (customer, order), but the call passes the order "
            "first.",
            "Wrong parameter order\nsaveOrder expects the customer as its first argument and receives it second.",
        ],
    ],
    "shell": [
        [
            "`subprocess` call with `shell=True` identified, security issue",
            "Command injection through the file name\nThe archive name comes from the upload form and is placed in "
            "a string that runs with shell=True. A name such as `x; rm -rf ~` executes as the service account. Pass "
            "the arguments as a list.",
            "Untrusted filename is passed to a shell\nAn attacker can inject commands by uploading a crafted name.",
        ],
        [
            "Exit status of tar is ignored\nsubprocess.run is called without check=True, so a failed extraction is "
            "reported as a success.",
        ],
    ],
    "default": [
        [
            "Do not use mutable data structures for argument defaults",
            "Tags leak between calls\nThe default value `tags=[]` is created once, when the function is defined. "
            "Every call that omits the argument appends to the same mutable list, so one customer's tags show up on "
            "the next one's invoice.",
        ],
        [
            "Renaming add_tags breaks its callers\nbilling/export.py still imports the old name and will fail at "
            "start-up.",
        ],
    ],
    "timeout": [
        [
            "Probable use of `requests` call without timeout",
            "The worker can hang forever\nrequests.get has no timeout, so a stalled upstream server keeps this "
            "thread blocked indefinitely and the pool eventually runs dry.",
        ],
        [
            "Probable use of `requests` call with `verify=False` disabling SSL certificate checks",
            "TLS verification is turned off\nWith verify=False any certificate is accepted, which allows a "
            "man-in-the-middle to read the token.",
        ],
    ],
    "division": [
        [
            "Division by zero on an empty list\naverage divides by len(scores), which is 0 when there are no scores.",
            "ZeroDivisionError when scores is empty\nNothing guards against a student without results.",
        ],
        [
            "Integer division truncates the mean\n`//` drops the fraction, so scores of 1 and 2 give 1 rather than "
            "1.5.",
        ],
    ],
    "race": [
        [
            "Race condition on balance\nTwo requests can both pass the check before either one writes, which "
            "overdraws the account.",
            "Check-then-act is not atomic\nConcurrent withdrawals read the same balance without a lock.",
        ],
        [
            "Negative amounts are accepted\nwithdraw never validates amount, so -100 increases the balance.",
            "No validation of amount\nA caller can withdraw a negative sum and mint money.",
        ],
    ],
    "secret": [
        [
            'Possible hardcoded password assigned to: "DB_PASSWORD"',
            "Credential committed to the repository\nThe production database password is in the source, where "
            "everyone with read access can see it. Rotate it and load it from the environment.",
        ],
    ],
    "traversal": [
        [
            "Path traversal in download\nfilename is joined to the base directory unchecked, so ../../etc/passwd is "
            "served.",
            "Arbitrary file read\nA request can escape the upload directory with `..` segments in filename.",
        ],
        [
            "Whole file is loaded into memory\nread() on filename buffers multi-gigabyte downloads. Stream it in "
            "blocks.",
        ],
    ],
    "swallowed": [
        [
            "`try`-`except`-`pass` detected, consider logging the exception",
            "Payment failures are silently swallowed\nThe handler catches every exception and carries on, so the "
            "order is marked paid even though the charge failed.",
        ],
    ],
    "korean sql": [
        [
            "SQL 인젝션 취약점\n사용자 입력이 쿼리 문자열에 그대로 연결되어 공격자가 임의의 SQL을 실행할 수 있습니다.",
            "검증되지 않은 입력으로 쿼리를 생성함\nname 값을 문자열로 이어 붙이면 SQL 인젝션이 가능합니다. "
            "파라미터 바인딩을 사용하세요.",
        ],
        [
            "커서가 닫히지 않음\n쿼리를 실행한 뒤 커서를 닫지 않아 커넥션이 누수될 수 있습니다.",
            "커넥션 누수\n예외가 발생하면 커서를 닫지 않고 반환합니다. with 문을 사용하세요.",
        ],
    ],
    "korean null": [
        [
            "null 참조 가능성\n사용자를 찾지 못하면 user가 null이어서 getEmail 호출 시 예외가 발생합니다.",
            "user의 null 검사가 누락됨\n조회 결과가 없을 때 NullPointerException이 발생할 수 있습니다.",
        ],
        [
            "개인정보가 로그에 노출됨\nuser의 이메일 주소가 평문으로 로그에 기록됩니다.",
            "민감한 정보 로깅\n이메일을 마스킹하지 않고 로그에 남기고 있습니다.",
        ],
    ],
    "korean race": [
        [
            "잔액 갱신의 경쟁 조건\n두 요청이 동시에 잔액을 읽으면 한쪽의 갱신이 사라집니다.",
            "동시성 문제\n락 없이 잔액을 읽고 갱신하므로 동시 요청에서 값이 틀어집니다.",
        ],
        ["음수 금액을 허용함\n금액을 검증하지 않아 음수를 출금하면 잔액이 늘어납니다."],
    ],
    "japanese sql": [
        [
            "SQLインジェクションの脆弱性\nユーザー入力がクエリ文字列に直接連結されており、任意のSQLを実行できます。",
            "未検証の入力でクエリを組み立てている\nnameを文字列連結しているためSQLインジェクションが可能です。"
            "プレースホルダを使ってください。",
        ],
        [
            "カーソルが閉じられていない\nクエリの実行後にカーソルを閉じないため、接続がリークします。",
            "接続リーク\n例外が発生するとカーソルが開いたままになります。with文を使ってください。",
        ],
    ],
    "japanese bounds": [
        [
            "配列の範囲外アクセス\nループ条件が i <= length のため、最後の反復で範囲外を参照します。",
            "ループの境界が1つずれている\n終了条件に等号が含まれており、配列の末尾を越えて読み込みます。",
        ],
        ["ループ変数が宣言されていない\ni がグローバル変数になり、他の関数から上書きされます。"],
    ],
    "japanese division": [
        [
            "ゼロ除算の可能性\nscoresが空の場合、件数が0になり例外が発生します。",
            "空のリストで落ちる\nscoresに要素がないとゼロで除算してしまいます。",
        ],
        ["平均値の小数部が切り捨てられる\nscoresの合計を整数のまま割るため、精度が失われます。"],
    ],
    "discount": [
        [
            "Discount is applied twice\nsubtotal already includes the discount from apply_coupon, and this line "
            "subtracts it again, so customers are undercharged.",
            "Total is too low when a coupon is used\nThe coupon discount is deducted a second time here. A 10% "
            "coupon takes off 19%.",
        ],
        [
            "Tax is computed before shipping is added\nShipping is taxable, so the total understates the tax owed "
            "on subtotal.",
        ],
    ],
    "token expiry": [
        [
            "Token expiry check is backwards\nThe function returns True when expires_at < now, so only expired "
            "tokens are accepted.",
            "Expired tokens are treated as valid\nThe comparison uses < where > is meant; fresh tokens get rejected.",
        ],
        [
            "Seconds compared with milliseconds\nexpires_at is in seconds while Date.now() gives milliseconds.",
            "Unit mismatch\nDate.now() returns ms but the exp claim is in seconds since the epoch.",
        ],
    ],
    "iteration": [
        [
            "List modified during iteration\nRemoving from sessions inside the for loop skips the next element.",
            "Some expired sessions survive\nsessions.remove() shifts the items while the loop is iterating over "
            "them. Iterate over a copy.",
        ],
        [
            "Quadratic clean-up\nsessions.remove is O(n), which is slow with 100k sessions.",
        ],
    ],
    "string equality": [
        [
            'Strings compared with ==\nIn Java this compares references, so role == "admin" is false for a value '
            "read from the database.",
            "Use equals() for role\nReference equality fails for strings that are not interned.",
        ],
        [
            'Role check is case-sensitive\nThe directory returns "Admin", which does not match.',
        ],
    ],
    "signature": [
        [
            "Signature compared with ==\nThe comparison is not constant-time, which lets an attacker recover the "
            "HMAC byte by byte.",
            "Timing attack on webhook verification\nUse hmac.compare_digest to check the signature.",
        ],
        [
            "Replayed webhooks are accepted\nThe signature covers no timestamp, so a captured request stays valid.",
        ],
    ],
    "workflow": [
        [
            "code injection via template expansion: may expand into attacker-controllable code",
            "Pull request title is interpolated into a run step\n${{ github.event.pull_request.title }} is "
            "expanded before the shell starts, so a crafted title executes commands with the workflow's token.",
        ],
    ],
    "yaml": [
        [
            "Probable use of unsafe `yaml.load`. Allows instantiation of arbitrary objects. Consider `yaml.safe_load`.",
            "Uploaded config can run code\nyaml.load with the full loader builds any Python object named in the "
            "document, and the document comes from the user.",
        ],
        [
            "File handle is left open\nyaml.load(open(path)) never closes the file.",
        ],
    ],
    "customer": [
        [
            "order.customer may be null\nGuest checkouts have no customer, so reading the name throws.",
        ],
        [
            "Currency is formatted with the server's locale\nformatTotal(order.customer, order.total) shows "
            "dollars to European customers.",
        ],
    ],
    "counter": [
        [
            "Concurrent requests lose updates to counter\nThe increment is not atomic.",
        ],
        [
            "counter is never reset\nIt grows past the daily quota and blocks the user for good.",
        ],
    ],
    "korean discount": [
        [
            "할인이 두 번 적용됨\n소계에 이미 할인이 반영되어 있는데 다시 차감하여 결제 금액이 적게 계산됩니다.",
            "쿠폰 할인 중복 차감\n할인 금액을 중복으로 빼기 때문에 총액이 잘못됩니다.",
        ],
        [
            "배송비에 세금이 빠져 있음\n세금을 계산한 뒤에 배송비를 더해 세액이 부족합니다.",
        ],
    ],
    "japanese discount": [
        [
            "割引が二重に適用される\n小計には既に割引が含まれているのに、再度差し引いています。",
            "クーポン利用時の合計金額が誤っている\n割引額を二回減算しているため、請求額が少なくなります。",
        ],
        [
            "送料に税金がかかっていない\n税額を計算した後で送料を加算しています。",
        ],
    ],
}
