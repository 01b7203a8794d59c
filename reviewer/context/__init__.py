"""The code, rules and design guidance around a change, and how they are shown to a model."""
