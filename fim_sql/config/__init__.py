"""Frozen, validated configuration. The API builds it from its keywords, and each stage gets only its own."""
