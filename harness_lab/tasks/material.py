"""Word lists for generated inputs.

Instructors' copies of the shipped assignments import them from this module path.
"""

PEOPLE = (
    "Amara Bruno Chen Dalia Emeka Farah Goran Hana Ivan Jonas Keiko Lars "
    "Mina Nadia Omar Priya Rosa Sven Tariq Vera Wendy Yusuf Zara"
).split()
CITIES = (
    "Accra Bergen Cusco Dublin Geneva Hanoi Izmir Kyoto Lisbon Madrid "
    "Nairobi Osaka Perth Quito Riga Seoul Taipei Turin Vienna Warsaw"
).split()
GOODS = (
    "anchor basket candle drill easel funnel glove hammer jacket kettle "
    "ladder magnet napkin pillow rope shovel tent vase whistle"
).split()
PROJECTS = "apollo birch comet delta ember falcon glacier harbor indigo juniper lotus maple".split()
