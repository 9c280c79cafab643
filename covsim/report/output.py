def write_summary(r, out):
    r.summary.to_csv(out / "summary.csv")
