"""From labelled clips to a model: data sets, features, fitting, export and evaluation."""
