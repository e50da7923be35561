# Cross-validation, stratified for two classes
_target_: pipeline.data.splitting.splitters.KFold
folds: 5
