from platestream.launch import platestream

platestream()
