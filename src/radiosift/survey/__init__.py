"""From one field to a survey: join catalogues, and find counterparts in other tables."""
