"""Data sets that Geisser's chapters on checking and on perturbation both use."""

# Correct ledger entries between errors (Geisser and Eddy 1979; Table 4.1).
CLERK_1 = [
    734, 121, 404, 646, 1072, 148, 312, 773, 43, 1102, 111, 641, 754, 598, 86, 2138, 150, 1047, 907, 165, 166, 6,
    94, 1023, 903, 355,
]  # fmt: skip
# Crushing strength of cement cubes (Barnett and Lewis 1978).
CEMENT = [790, 750, 910, 650, 990, 630, 1290, 820, 860, 710]
# 100 items on test for 500 hours (Gnedenko, Belyayev and Solovyev 1969).
HOURS = [31, 49, 90, 135, 161, 249, 323, 353, 383, 436, 477] + [500] * 89
STILL_RUNNING = [False] * 11 + [True] * 89
