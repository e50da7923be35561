# w ← w − η ∇J(w). A kink in the penalty goes through its proximal map, so zeros are exact.
_target_: pipeline.core.solvers.gd.GradientDescent
