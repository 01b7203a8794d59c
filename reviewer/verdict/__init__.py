"""The gate, its receipt and the tech-lead report."""
