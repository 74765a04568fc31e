"""Colours that stay distinct with any common colour blindness (Okabe and Ito 2008), and then some spares."""

INK = "#1F3A5F"
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999", "#F0E442", "#332288")
