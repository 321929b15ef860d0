"""From images or features to results: forward passes, the loaded model and its export."""
