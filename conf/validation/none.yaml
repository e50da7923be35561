# No scores, so nothing chooses between values of λ
_target_: pipeline.data.splitting.splitters.NoValidation
