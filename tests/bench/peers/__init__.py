"""The peers: what a careful engineer would assemble instead, each as lean as it can be made."""
