"""The values and rules that every stage shares. Nothing here imports a stage."""
