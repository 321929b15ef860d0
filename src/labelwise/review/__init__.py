"""The review page: one offline HTML file of the predictions, annotations and images to doubt."""
