"""scrapyd-deploy builds its egg through this file; the metadata is in pyproject.toml."""

from setuptools import setup

setup()
