# Revenue by country, largest first.
steps:
  - name: joined
    job: join
    inputs:
      - path: orders.csv
    with: customers.csv
    on: customer=id
  - name: totals
    job: group
    by: country
    agg: revenue=sum:amount
  - name: ranked
    job: sort
    by: revenue:desc
