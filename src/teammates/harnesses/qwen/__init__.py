"""This package starts Qwen Code, which is an agent on ACP."""
