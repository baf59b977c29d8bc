"""From stored runs to figures, and from those to each format.

setups, pooling     how each run was made, and which runs' results belong together
tally               one pass over the conversations, into a `Cell` for each model, task and
                    setting; behaviour and corrections hold what it adds up besides scores
metrics, marks      from scores to an `Estimate`: a value, its interval and what qualifies it
results             the `Report`: its rows (which are also the JSON), headlines and differences
analyses            the paper's further analyses of the cells
caveats, methods    what must be said about the figures, with the help of wording
tables, charts      how they are laid out, whatever the format
formats, latex, page, figures       the files
"""
