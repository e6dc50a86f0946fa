# The demo camera. Replace it with your own.
cameras:
  - {name: gate, source: /samples/traffic.mp4, loop: true}
database_gb: 90  # of the volume's 100
