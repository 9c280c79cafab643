"""What Python programs call: these join the layers below."""
