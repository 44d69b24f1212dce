"""Spiders. One of your own can go here too; the manual says what it gets."""
