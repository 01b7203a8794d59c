"""Model endpoints: one adapter per wire protocol."""
