paths:
  examples/fix.yml:
    ignore:
      # GitHub has had this key since May 2026; actionlint 1.7.12 does not know it.
      - unexpected key "queue" for "concurrency" section
