"""From a gauge file to a plot of the pion: python pion.py field.lime pion.png"""

import sys

import matplotlib.pyplot as plt

import quarkstream as qs

gauge = qs.Gauge.load(sys.argv[1])
propagator, report = qs.wilson(gauge, kappa=0.12, csw=1.0).propagator((0, 0, 0, 0))
plt.semilogy(propagator.pion(), "o-")
plt.gca().set(xlabel="t", ylabel="C(t)", title=f"Pion correlator, true residual {report.true_residual:.0e}")
plt.savefig(sys.argv[2])
