# w ← w − η (∇loss + λ sign(w)): the textbook lasso step, which reaches no exact zeros
_target_: pipeline.core.solvers.subgradient.Subgradient
