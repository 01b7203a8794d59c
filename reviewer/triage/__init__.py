"""Other bots' comments; FIX, SKIP and DEFER; and their statistics. Nothing here does I/O."""
