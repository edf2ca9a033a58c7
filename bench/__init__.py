"""Speed and quality beside the peers. Run ``python -m bench --help`` from the repository's root."""
