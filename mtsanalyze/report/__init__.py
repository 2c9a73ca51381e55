"""Results for people and programs: terminal, HTML, CSV, JUnit and Markdown. Nothing here reads a log."""
