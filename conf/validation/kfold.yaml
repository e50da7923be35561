# Cross-validation, stratified for two classes, and forward if the rows are split by time
_target_: pipeline.data.splitting.splitters.KFold
folds: 5
