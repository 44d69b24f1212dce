"""What a request passes on its way to the web, one concern each."""
