"""What the product does, whichever way it is called: in process, or through a front end."""
