# Lists that several rules refer to as *NAME. A draft spells each out once.

browsing: |
  [ # add web on the next line to let one page lead to the next without asking
  ]
