# Cross-validation, stratified for two classes
folds: 5
