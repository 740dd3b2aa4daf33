title: How far can the cardiac mechanosignalling network be trusted?
description: >
  The uncertainty study of Cao et al. 2020. A network of 94 species describes how a cardiac myocyte responds to
  stretch. Its accuracy is the share of 172 published experiments whose outcome it predicts: an increase, a
  decrease or no change. The study asks how that accuracy moves when the parameters, the logic of the reactions
  and the experiments themselves are uncertain.

  Figure and table numbers are the paper's. Every number here is computed anew, and some differ from the paper's.
references:
  - >-
    Tan PM, Buchholz KS, Omens JH, McCulloch AD, Saucerman JJ (2017). Predictive model identifies key network
    regulators of cardiomyocyte mechano-signaling. PLoS Comput Biol 13, e1005854. doi:10.1371/journal.pcbi.1005854

model: mechano
experiments: mechano
seed: 1
figure_formats: [pdf]

analyses:
  - run: validate
    name: validation
    section: The network as published
    title: How many experiments does it predict?
    note: The network and the experimental outcomes are those of Tan et al. 2017.

  - run: uq.compare
    name: figure3
    section: Uncertain parameters
    title: Which kind of parameter matters most? (Figure 3)
    note: >
      w is a reaction's weight, n its Hill coefficient and EC50 the activity at which it is half on. tau is a
      species' time constant. Each reaction or species is drawn independently.
    samples: 100000
    cases:
      n ~ uniform(1, 3): {vary: {n: &n "uniform(1, 3)"}}
      EC50 ~ uniform(0.4, 0.6): {vary: {EC50: &EC50 "uniform(0.4, 0.6)"}}
      w ~ uniform(0.8, 1): {vary: {w: &w "uniform(0.8, 1)"}}
      w ~ uniform(0.2, 1): {vary: {w: "uniform(0.2, 1)"}}
      The first three together: {vary: &together {n: *n, EC50: *EC50, w: *w}}
      tau ~ uniform(0.5, 10): {vary: {tau: "uniform(0.5, 10)"}, until: 240, samples: 500}

  - run: uq.sensitivity
    name: figure4a
    title: Which part of the network matters most? (Figure 4a)
    note: >
      A module's influence is the mean size of its parameters' correlations with accuracy.
    vary: *together
    by: module
    samples: 100000

  - run: uq.plane
    name: figure4b
    title: How do the stretch and the threshold for a change matter? (Figure 4b)
    note: w(Stretch) is the strength of the stretch. A readout counts as changed if it moves by the threshold or more.
    over:
      w(Stretch): [0.1, 0.9]
      threshold: [0.01, 0.09]
    vary: {w: *w}

  - run: uq.compare
    name: figure4c
    title: How does the threshold matter when the stretch is uncertain? (Figure 4c)
    vary:
      w(Stretch): &stretch uniform(0.4, 1)
      w: *w
    samples: 100000
    cases:
      Threshold 0.01: {threshold: 0.01}
      Threshold 0.03: {threshold: 0.03}
      Threshold 0.05: {threshold: 0.05}
      Threshold 0.07: {threshold: 0.07}
      Threshold 0.09: {threshold: 0.09}

  - run: uq.compare
    name: figure5a
    section: Uncertain logic
    title: What if AND and OR are mistaken for each other? (Figure 5a)
    note: Each gate of the kind named is switched with probability 0.5.
    samples: 100000
    cases:
      AND to OR: {and_to_or: 0.5}
      OR to AND: {or_to_and: 0.5}
      Both: {and_to_or: 0.5, or_to_and: 0.5}

  - run: uq.gate_regression
    name: table1
    title: Which AND gates matter? (Table 1)
    note: From 100 samples, about as many as the paper's. What is significant depends on that number.
    samples: 100

  - run: uq.gate_regression
    name: table1_many_samples
    title: The same, from 100,000 samples
    samples: 100000

  - run: uq.edits
    name: single_edits
    title: Which single edit would help or harm most?

  - run: uq.data
    name: figure5b
    section: Uncertain data
    title: What if some inhibition experiments are wrong? (Figure 5b)
    note: A reported change is false with probability 0.05, and a reported lack of change with probability 0.4.
    alpha: 0.05
    beta: 0.4
    group: inhibition
    samples: 100000

  - run: validate
    name: inhibition
    title: How many inhibition experiments does it predict?
    experiments: {groups: [inhibition]}

  - run: pathways
    name: figure5c
    title: Are long pathways predicted less well? (Figure 5c)
    validation: inhibition

  - run: uq.compare
    name: figure2a
    section: Checks of the sampling methods
    title: Do the methods agree for an uncertain stretch? (Figure 2a)
    note: MCMC is Markov chain Monte Carlo, and PCE a polynomial chaos expansion.
    vary: {w(Stretch): *stretch}
    samples: 150
    cases:
      Monte Carlo: {}
      MCMC: {method: mcmc}
      PCE, order 4: {method: chaos, order: 4}

  - run: uq.compare
    name: figure2b
    title: Do they agree for uncertain weights? (Figure 2b)
    note: The paper does not say which weights it varied. These are the MAPK module's.
    vary: {"w[MAPK]": *w}
    samples: 3000
    cases:
      Monte Carlo: {}
      MCMC: {method: mcmc}
      PCE, order 2: {method: chaos, order: 2}
      PCE, order 3: {method: chaos, order: 3}

  - run: uq.compare
    name: figure2c
    title: How many samples are enough? (Figure 2c)
    vary: {w(Stretch): *stretch}
    cases:
      50 samples: {samples: 50}
      100 samples: {samples: 100}
      200 samples: {samples: 200}
      400 samples: {samples: 400}
      1000 samples: {samples: 1000}

  - run: uq.compare
    name: figure2d
    title: Does the shape of the distribution matter? (Figure 2d)
    vary: {w(Stretch): *stretch}
    samples: 100000
    cases:
      Uniform: {}
      Gaussian: {vary: {w(Stretch): "normal2sd(0.4, 1)"}}

  - run: info
    name: network
    section: The network
    title: What is in it?
