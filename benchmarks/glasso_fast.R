# Rscript glasso_fast.R FOLDER STOCKS THRESHOLD REPEATS PENALTY...
# Reads FOLDER/sample, writes the path's precision matrices to FOLDER/path, and prints the least CPU time of one path.
given <- commandArgs(trailingOnly = TRUE)
numbers <- as.numeric(given[-1])
stocks <- numbers[1]
repeats <- numbers[3]
sample <- matrix(readBin(file.path(given[1], "sample"), "double", stocks^2), stocks)
penalties <- lapply(numbers[-(1:3)], function(penalty) penalty * (1 - diag(stocks)))
solve_one <- glassoFast::glassoFast

path <- function(warm) {
  fits <- list()
  for (penalty in penalties) {
    fit <- if (warm && length(fits)) {
      solve_one(sample, penalty, thr = numbers[2], start = "warm", w.init = fit$w, wi.init = fit$wi)
    } else {
      solve_one(sample, penalty, thr = numbers[2])
    }
    fits <- c(fits, list(fit$wi))
  }
  fits
}

seconds <- function(warm) min(replicate(3, sum(system.time(for (turn in 1:repeats) path(warm))[1:2]))) / repeats
times <- c(seconds(FALSE), seconds(TRUE))
writeBin(unlist(path(times[2] < times[1])), file.path(given[1], "path"))
cat(min(times))
