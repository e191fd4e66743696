"""Plans, timelines and the room that they leave."""
