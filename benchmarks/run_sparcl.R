# sparcl's sparse k-means, tuned by its permutation test, as a program for programs.py.
library(sparcl)

numbers <- as.integer(commandArgs(trailingOnly = TRUE))
if (length(numbers) == 0) {
  cat(sprintf("sparcl %s on R %s\n", packageVersion("sparcl"), getRversion()))
  quit()
}
x <- matrix(readBin("X.bin", "double", file.size("X.bin") / 8), nrow = numbers[1], byrow = TRUE)
k <- numbers[2]
set.seed(numbers[3])

seconds <- system.time({
  tuning <- KMeansSparseCluster.permute(x, k, silent = TRUE)
  fit <- KMeansSparseCluster(x, k, wbounds = tuning$bestw, silent = TRUE)[[1]]
})
cat(seconds[["user.self"]] + seconds[["sys.self"]], "\n")
cat(fit$Cs, "\n")
cat(which(fit$ws > 0) - 1L, "\n")
