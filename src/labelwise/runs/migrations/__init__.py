"""What earlier releases stored, brought to today's form as it is read. No file is changed."""
