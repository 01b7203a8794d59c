from reviewer.config.model import CONFIG_PATH


def test_a_change_that_breaks_the_configuration_blocks_at_the_line(analyzed):
    (claim,) = analyzed({CONFIG_PATH: "language: German\nblock_om: high\n"}).claims
    assert (claim.path, claim.line, claim.severity, claim.evidence) == (CONFIG_PATH, 2, "high", "block_om: high")
    assert "block_on" in claim.body


def test_mending_the_configuration_passes(analyzed):
    analysis = analyzed({CONFIG_PATH: "block_on: high\n"}, base={CONFIG_PATH: "block_om: high\n"})
    assert (analysis.claims, analysis.ran) == ((), ("credentials", "configuration"))
