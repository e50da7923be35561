# Run batches in this process
{}
