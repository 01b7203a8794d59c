"""How much is read. Past a limit a file is unread, never cut short."""

FILE_BYTES = 20_000_000
LINE_CHARACTERS = 100_000
DIFF_BYTES = 50_000_000
DIFF_LINES = 750_000
