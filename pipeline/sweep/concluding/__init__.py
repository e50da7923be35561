"""From the finished tables to the winners, their models and the verdict."""
