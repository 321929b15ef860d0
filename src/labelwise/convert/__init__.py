"""A Manifest on its way out: with a person's answers over it, as a plain table or as XMP. No torch here."""
