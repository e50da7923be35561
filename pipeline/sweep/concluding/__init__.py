"""From the finished tables to the winners and the verdict, for any task."""
