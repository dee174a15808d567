"""What Argo CD, Flux and Helmfile would install, read from their own objects and files."""
