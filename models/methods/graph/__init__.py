"""Graph convolution and graph contrastive methods."""
