from reviewer.onboarding.rule_checks import check_rules

__all__ = ["check_rules"]
