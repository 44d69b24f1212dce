"""What the store can tell, as plain values. The commands only print them."""
