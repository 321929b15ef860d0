"""What a result's plot and the report's figures share."""
