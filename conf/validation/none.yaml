# No scores, so nothing chooses between values of λ
{}
