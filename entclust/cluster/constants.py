"""The clusterer's tuning constants. docs/method.md gives the reason for each."""

# Propose
WIDE = 50  # columns; up to here every direction is kept, and can be rotated
SCREENS = (30, 100, 500, 3000)  # numbers of high-variance columns, one for each view
COMPONENTS = (3, 5)  # a view keeps 3K + 5 principal components
NEIGHBOURS = 10  # of a row, in the graph for spectral clustering
TREE_ROWS = 400  # on which Ward's tree is grown
FACTOR_DROP = 1.3  # the ratio of successive eigenvalues that ends the nuisance factors
STEPS = 8  # of an inner iteration, such as Lloyd's or EM

# Test and choose
CRITICAL = 3.5  # nats that the bimodality statistic must pass, before its corrections
PER_DIMENSION = 0.5  # nats for each further dimension in which a direction was fitted
BEND = 2.5  # the extra weight of a row in a dip, for each deviation that the dip lies off the chord
AGREED = 0.3  # the mean adjusted Rand index above which the views agree on a partition
SAME = 0.6  # the adjusted Rand index, or squared correlation, above which two splits are one

# Fit the rule
FALSE_FEATURES = 0.1  # expected in a table
SHORT_LIST = 50  # features a cluster, unless the partition needs more
AMPLE = 4.0  # a separation of clusters, in noise deviations, that needs no more features
FAITHFUL = 0.95  # the share of a partition's labels that its rule must reproduce
