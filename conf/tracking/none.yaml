# Write the sweep's files only
{}
